"""Where one subject's time goes: `python benchmarks/breakdown.py`."""

import cProfile
import pstats
import tempfile

import scaffold

PARTS = {
    "Engine": [("fast.py", "play")],
    "Planning": [("plan.py", "make_plan")],
    "Tempotron": [("readout.py", "decide")],
    "Saving": [("journal.py", "add"), ("result.py", "save")],
    "All": [("api.py", "run")],
}

print(f"| Milliseconds a subject | {' | '.join(PARTS)} |\n|---|{'--:|' * len(PARTS)}")
for protocol, subjects in (("nrt", 220), ("srtt", 10)):
    choices = {"conditions": ["sleep"], "engine": "fast", "workers": 1}
    scaffold.run(protocol, subjects=1, **choices)
    with tempfile.TemporaryDirectory() as folder, cProfile.Profile() as profile:
        scaffold.run(protocol, subjects=subjects, out=folder, **choices)
    calls = pstats.Stats(profile).stats.items()
    seconds = [
        sum(t[3] for (path, _, name), t in calls for f, n in part if name == n and path.endswith(f))
        for part in PARTS.values()
    ]
    print(f"| `{protocol}` | {' | '.join(f'{1000 * s / subjects:,.1f}' for s in seconds)} |")
