# Spread over replicas or a cluster, a fit gives the results of one process.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s


import dtf
import keras
from harness import Cluster, assert_mentions, tool
from keras import layers
from keras_models import LABELS, X, assert_close, assert_fits_alike, classifier


def noisy():
    optimizer = keras.optimizers.SGD(0.1, 0.9, global_clipnorm=0.5)
    return classifier(layers.BatchNormalization(), layers.Dropout(0.3), optimizer=optimizer)


def data():
    """The last batch has fewer rows than there are replicas."""
    return {"x": X, "y": LABELS, "batch_size": 11, "validation_data": (X[:11], LABELS[:11])}


with Cluster(ps=2, worker=2) as cluster, Cluster(worker=2) as half:
    cluster.start_all()
    half.start("worker", 1)
    theirs, ours = assert_fits_alike(
        noisy,
        data,
        {"replicas": 3},
        {"cluster": cluster.file, "replicas": 2, "split_variables": 64},
        {"cluster": cluster.file, "auto_place": "latency", "micro_batches": 2},
        # This process is the first worker.
        {"cluster": half.addresses, "split_columns": "*dense/kernel"},
    )
    assert_close(
        dtf.predict(ours, X, 45, 0, replicas=2, cluster=cluster.addresses), theirs.predict(X, 45, 0)
    )
    said = tool("dtf-run", "--status", cluster.connect()).stdout
    assert "ps:1" in said and "kernel" not in said, said

with Cluster(worker=2) as cluster:
    cluster.start("worker", 0)
    try:
        dtf.fit(
            noisy(), **data(), verbose=0, cluster=cluster.addresses, replicas=2, peer_timeout=0.5
        )
        raise AssertionError("it did without a replica")
    except dtf.Error as error:
        assert_mentions(str(error), cluster.addresses["worker"][1], "did not answer")
