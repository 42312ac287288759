"""A Celery app whose tasks publish. Its broker is in the variable BROKER."""

import os

from celery import Celery
from redis import Redis

from sse_core.transports.redis import RedisPublisher

app = Celery(broker=os.environ["BROKER"])
publisher = RedisPublisher(Redis.from_url(os.environ["BROKER"]))
publisher.publish("workers", "so that a connection is open before the fork")


@app.task(name="count")
def count(job):
    for number in range(10):
        publisher.publish("jobs", f"{job} {number}")
