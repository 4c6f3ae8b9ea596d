"""Dask clusters on this computer."""

import os
import threading

import pytest

import scaffold

from helpers import indifferent

distributed = pytest.importorskip("distributed")
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}


@pytest.mark.compiled
@pytest.mark.slow
def test_a_changed_model_runs_on_a_worker_that_joins_later():
    rule = "w += gain * a_plus * exp(-lag / tau_plus)"
    vary, settings = {"brian2.constants.gain": [0, 1]}, {"brian2.potentiation": rule}
    choices = {"subjects": 1, "conditions": ["sleep"], "out": False}
    with distributed.LocalCluster(n_workers=0, **LOCAL) as cluster:
        threading.Timer(0.5, cluster.scale, [1]).start()
        result = scaffold.sweep(
            "nrt", vary, settings=settings, engine="brian2", scheduler=cluster, **choices
        )
    assert result.engine == "brian2"
    usual = scaffold.sweep("nrt", {"stdp.a_plus": [0, 0.005]}, **choices)
    assert result.summary.accuracy.equals(usual.summary.accuracy)


@pytest.mark.slow
def test_a_job_that_kills_its_worker_fails_alone_and_a_closed_cluster_is_named():
    def deadly(schedule, settings, subject):
        return os._exit(1) if subject.number == 7 else indifferent(schedule)

    import dask

    choices = {"learners": [deadly], "conditions": ["sleep"], "subjects": 40, "out": False}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        result = scaffold.sweep("nrt", {"task.cue": [6]}, scheduler=client, **choices)
    assert result.failures.subject.tolist() == [7]
    assert result.summary.subject.nunique() == 39
    with pytest.raises(ConnectionError, match="cluster has closed"):
        scaffold.sweep("nrt", {"task.cue": [6]}, scheduler=client, **choices)


def test_it_is_the_workers_memory_that_counts(monkeypatch):
    monkeypatch.setattr("scaffold.running.experiment.require_memory", pytest.fail)
    with (
        distributed.LocalCluster(n_workers=1, memory_limit="1GB", **LOCAL) as cluster,
        pytest.raises(scaffold.InputError, match=r"On its worker.*there is 1\.0 GB"),
    ):
        vary = {"hippocampus.assembly": [12]}
        scaffold.sweep("srtt", vary, subjects=1, scheduler=cluster, out=False)
