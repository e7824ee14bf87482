"""A fork while another thread makes its first prediction."""

import os
import subprocess
import sys

import pytest

FORKING = """
import os, signal, sys, threading, time
import keras_lfm

classifier = keras_lfm.load(sys.argv[1])
first = threading.Thread(target=classifier.predict, args=(["the soup was tasty"],))
first.start()
while "numba" not in sys.modules:
    time.sleep(0.001)
children = []
while len(children) < 3:
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(len(classifier.predict(["our host was rude"])) != 1)
    children.append(child)
    time.sleep(0.01)
print([os.waitpid(child, 0)[1] for child in children])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_child_can_predict(saved_classifier):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING, saved_classifier]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.stdout, result.stderr) == ("[0, 0, 0]\n", "")
