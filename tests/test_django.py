"""What only Django has. `test_serving.py` runs its adapter under the rules of all."""

import pytest
import requests
from helpers import ROOT
from processes import listening
from test_package import python

from sse_core.transports.requests import sse_messages


def test_sources_and_on_end_use_the_orm_after_their_view_behind_sync_middleware(tmp_path):
    with listening(ROOT / "tests" / "django_site.py", tmp_path / "db") as site:

        def get(path, id=None):
            return requests.get(f"{site.url}/{path}", headers={"Last-Event-ID": id}, stream=True)

        assert get("replay").status_code == 204
        direct = sse_messages(get("count"))
        assert next(direct).data == "0" and get("record").ok
        replayed = sse_messages(get("replay"))
        assert next(replayed).data == "0" and get("go").ok
        assert len(list(direct)) == len(list(replayed)) == 1
        assert [message.data for message in sse_messages(get("count"))] == ["1", "1"]
        assert get("replay", "9-9").status_code == 410


@pytest.mark.parametrize(
    ("request_it", "printed"),
    [
        ("Client().get('/replay')", "needs ASGI"),
        ("list(get_wsgi_application()(RequestFactory().get('/replay').environ, print))", "uvicorn"),
        ("print(async_to_sync(AsyncClient().get)('/replay').status_code)", "204"),
    ],
)
def test_under_wsgi_the_error_names_the_cure(request_it, printed):
    code = f"""if True:
        import sys; sys.argv[1:] = [":memory:"]
        import django_site
        from asgiref.sync import async_to_sync
        from django.core.wsgi import get_wsgi_application
        from django.test import AsyncClient, Client, RequestFactory
        {request_it}
    """
    done = python(code, cwd=ROOT / "tests")
    assert printed in (done.stdout + done.stderr).splitlines()[-1]
