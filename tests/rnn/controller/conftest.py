import pytest

from weberfit.rnn import controller


@pytest.fixture(scope="session")
def network():
    """A task network in the harder setting."""
    return controller.train_task(input_noise=2, updates=200)


@pytest.fixture(scope="session")
def controllers(network):
    return controller.train(network, [0.0004, 0.004])


@pytest.fixture(scope="session")
def clocked(network):
    """Barely trained, with every option off its default."""
    other = network.changed(steps=6, coherences=[0, 2], computation_noise=0.2)
    options = {"schedule": "linear", "right": 2, "wrong": -1, "clock": True}
    return controller.train(other, [0.02, 0], trials=1200, seed=3, **options)
