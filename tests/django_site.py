"""A Django site with a hub and a database: `python django_site.py DATABASE FD`."""

import asyncio
import socket
import sys

import django
from django.conf import settings
from django.http import HttpResponse
from django.urls import path

from sse_core.transports.django import sse_response
from sse_core.transports.hub import Hub

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    INSTALLED_APPS=["django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    MIDDLEWARE=["served.pass_on_in_a_thread"],
)
django.setup()
hub, gate = Hub(), asyncio.Event()


def rows():
    from django.contrib.contenttypes.models import ContentType

    return ContentType.objects.filter(app_label="saved")


async def counting():
    yield str(await rows().acount())
    await gate.wait()
    yield str(await rows().acount())


async def record(request):
    await hub.record("k", counting(), on_end=lambda: rows().acreate(app_label="saved", model="a"))
    return HttpResponse()


async def replay(request):
    return await sse_response(hub.replay("k", request.headers.get("Last-Event-ID")))


async def count(request):
    return await sse_response(counting())


async def go(request):
    gate.set()
    return HttpResponse()


urlpatterns = [path(view.__name__, view) for view in (record, replay, count, go)]

if __name__ == "__main__":
    from django.core.asgi import get_asgi_application
    from django.core.management import call_command
    from served import run

    call_command("migrate", verbosity=0)
    run("uvicorn", socket.socket(fileno=int(sys.argv[2])), get_asgi_application())
