"""Calls that nobody waits for. Their loops would run for hours, so a test that ends has seen them stop."""

import json
import socket
import threading

import grpc
import numpy as np
import pytest
import tensorflow as tf

from benchmarks.serving_load import FREE_PORTS, LOOPBACK, predict_request
from tests.serve.conftest import save
from tflower.ir.cancellation import Cancellation, Cancelled
from tflower.serve import loading
from tflower.serve.settings import Settings

ENDLESS = 2_000_000_000
W = np.random.default_rng(0).normal(size=(8, 8)).astype("f") / 2


def repeated(n, start):
    return tf.while_loop(lambda i, h: i < n, lambda i, h: (i + 1, tf.tanh(h @ W)), (0, start))[1]


def counted(n):
    return repeated(n, W[:1])


def open_ended(n):
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 8]))

    def step(i, h):
        return i + 1, tf.concat([h, tf.tanh(h[-1:] @ W)], 0)[-3:]

    return tf.while_loop(lambda i, h: (i != n) & (tf.reduce_max(h) < 9), step, (0, W[:1]), shapes)[1]


def nested(n):
    def step(i, h):
        return i + 1, tf.cond(h[0, 0] < 9, lambda: repeated(n, h), lambda: -h)

    return tf.while_loop(lambda i, h: i < n, step, (0, W[:1]))[1]


@pytest.fixture(scope="module")
def looping(tmp_path_factory):
    folder, calls, last = tmp_path_factory.mktemp("looping"), tf.Variable(0), tf.Variable(W[:1])

    def stateful(n):
        calls.assign_add(1)
        tf.while_loop(lambda i: i < n, lambda i: (last.assign(tf.tanh(last @ W)), [i + 1])[1], [0])
        return last * tf.cast(calls, "float32")

    functions = {"serving_default": counted, "open_ended": open_ended, "nested": nested, "stateful": stateful}
    spec = tf.TensorSpec([], tf.int32, "n")
    save(folder, [calls, last], **{key: (function, spec) for key, function in functions.items()})
    return folder


@pytest.mark.parametrize("engine", ["litert", "onnxruntime", "numpy"])
def test_a_cancelled_loop_stops_and_leaves_no_trace(engine, looping):
    signatures = loading.load(str(looping), Settings(engines=[engine], workers=1)).signatures
    oracle = tf.saved_model.load(str(looping))
    for key, signature in signatures.items():
        assert key == "stateful" or engine in signature.runs_on
        cancellation = Cancellation()
        threading.Timer(0.05, cancellation.request).start()
        with pytest.raises(Cancelled), cancellation:
            signature.run({"n": np.array(ENDLESS, "i")})
        for n in (1, 4):
            expected = oracle.signatures[key](n=tf.constant(n))["output_0"]
            np.testing.assert_allclose(signature.run({"n": np.array(n, "i")})["output_0"], expected, 1e-4, 1e-5)


def test_clients_that_leave_free_the_only_worker(start, looping):
    with start(looping, "--name", "m", *FREE_PORTS, "--workers", 1, "--rest_api_timeout_in_ms", 600_000) as server:

        def is_free():
            return server.rest("m:predict", {"inputs": 1})[0] == 200

        body = json.dumps({"inputs": ENDLESS}).encode()
        with socket.create_connection((LOOPBACK, server.rest_port)) as client:
            client.sendall(b"POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            assert server.rest("/readyz")[0] == 200
        assert is_free()
        with server.channel() as channel:
            predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
            request = predict_request("m", {"n": np.array(ENDLESS, "i")}).SerializeToString()
            cancelled = predict.future(request)
            with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
                predict(request, timeout=0.2)
            cancelled.cancel()
            assert is_free()
        assert 'status="CANCELLED"' in server.rest("/metrics")[1]
        assert server.stop() == 0
    assert server.lines[-1] == "stopped\n" and not [line for line in server.lines if "Traceback" in line]


def test_the_rest_timeout_ends_a_call(start, looping):
    with start(looping, "--name", "m", *FREE_PORTS, "--workers", 1, "--rest_api_timeout_in_ms", 1000) as server:
        status, answer = server.rest("m:predict", {"inputs": ENDLESS})
        assert status == 504 and "--rest_api_timeout_in_ms" in answer["error"]
        assert server.rest("m:predict", {"inputs": 1})[0] == 200
