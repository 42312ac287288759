import gc
import inspect
import threading

import anyio
import clients
import pytest
from hypothesis import HealthCheck, settings
from redis_server import RedisServer
from server import Server

pytest.register_assert_rewrite("helpers")

untimed = settings(deadline=None, suppress_health_check=list(HealthCheck), database=None)
settings.register_profile("seeded", untimed, derandomize=True, max_examples=150)
settings.register_profile("fuzz", untimed, derandomize=False, max_examples=2000)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "clients(list): the clients that a test runs with")


def pytest_generate_tests(metafunc):
    if "client" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("clients")
        chosen = marker.args[0] if marker else clients.ALL
        metafunc.parametrize("client", chosen, ids=lambda client: client.name)


def pytest_pyfunc_call(pyfuncitem):
    """Run an async test on its client's runtime, and check that it leaves nothing behind."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    client = arguments["client"]

    async def run():
        tasks = len(anyio.get_running_tasks())
        await client.open()
        try:
            await test(**arguments)
        finally:
            await client.close()
        gc.collect()  # unclosed sockets and generators warn now, and warnings are errors
        assert len(anyio.get_running_tasks()) == tasks

    gc.freeze()  # so that collecting looks only at this test's objects
    try:
        anyio.run(run, backend=client.backend)
    finally:
        gc.unfreeze()
    assert not [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]
    return True


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.start()
