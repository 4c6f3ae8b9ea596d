# %% [markdown]
# # Tutorial: how a night gives insight
#
# This builds up the model one step at a time, in under a minute. The source, `docs/tutorial.py`,
# runs as a script, and opens as a notebook in VS Code, or in Jupyter with Jupytext.
#
# ## An episode
#
# In the `mirror` task of Lerner (2017), an *episode* is three random digits and then the same in
# reverse, one a second. The subject sees the first five, and predicts the last. Nobody says that it
# repeats the first. A subject does 90 episodes (*training*), sleeps or stays awake, and does 300
# more (the *retest*).

# %%
import scaffold
from scaffold import plots

result = scaffold.run("mirror", engine="fast")
trials = result.trial_table(condition="sleep", phase="training")
print(trials[["episode", "target", "predicted", "correct"]].head())

# %% [markdown]
# ## Its replay
#
# Five seconds are far too long for a synapse to bridge. But the hippocampus replays an episode 80
# times faster than life, so that each digit takes 12.5 ms. Each position in the episode is a
# *slot*, and each slot has an *assembly* of four cells for each digit. Here is the last replay of
# the night. Each tick is a spike, and its colour is the digit. A cross is an *intrusion*: a cell
# that reaches threshold without being part of the memory.

# %%
plots.raster(result, "sleep")

# %% [markdown]
# ## A night
#
# A night is 5,000 such replays. With spike-timing-dependent plasticity (STDP), a synapse grows when
# its cell spikes within some 40 ms after the other. It shrinks when its cell intrudes. What is left
# is what predicts reliably.

# %%
plots.night(result)

# %% [markdown]
# ## The weights
#
# Rows are the sending assemblies, and columns the receiving ones. The night has written the mirror
# into three red diagonals: from each digit in slot 1 to the same in slot 6, from slot 2 to 5, and
# from slot 3 to 4.

# %%
plots.weights(result.weights("sleep") - result.weights("sleep", snapshot=0))

# %% [markdown]
# ## Completion
#
# Awake, the hippocampus replays only the five digits that it has seen. Before the night the sixth
# slot stays silent. Afterwards the new weights make the right assembly spike there.

# %%
before, after = plots.canvas(7, 2.7).subplots(1, 2, sharex=True, sharey=True)
before.set_title("Before the night")
after.set_title("After it")
plots.raster(result, "training", ax=before)
plots.raster(result, "retest", ax=after)

# %% [markdown]
# ## The readout
#
# The prefrontal cortex has a *Tempotron* for each digit: a neuron that sums these spikes, and
# learns to reach threshold when its digit is the answer. The prediction is the highest peak in the
# shaded *decision window*, which opens at the cue's last digit. A Tempotron forgets within some 15
# ms, so the first digit is out of its reach. The completed one is not.

# %%
plots.voltages(result, "retest")

# %% [markdown]
# So subjects who have slept find the rule within a few dozen trials, and those who stayed awake do
# not. The line is the median of 22 subjects, and the dotted one is the night.

# %%
plots.errors(result)

# %% [markdown]
# ## A compression sweep
#
# The hypothesis is that the *speed* of replay does this. To test that, vary it. At 20 times life,
# the first and last digit are 250 ms apart, and sleep no longer helps.

# %%
sweep = scaffold.sweep("mirror", {"sleep.compression": [10, 20, 40, 57, 80]}, subjects=8, out=False)
plots.curves(sweep, "accuracy")

# %% [markdown]
# From here, read about [the model](model.md), [sweeps](sweeps.md) or [your own data](own-data.md).
