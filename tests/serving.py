"""Our server on a free loopback port, in a thread of the test's process."""

import socket
import threading
import time
from contextlib import contextmanager

from cdg_parlai.serving.app import create_server
from cdg_parlai.serving.service import Service
from cdg_parlai.serving.site import Site
from cdg_parlai.serving.turn_log import TurnLog


@contextmanager
def serve(replier, api_key=None, port=0, name="tiny", **flags):
    site = Site(**flags)
    log = TurnLog(site.log, site.log_days) if site.log else None
    server = create_server(Service(replier, site, log), name, api_key)
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
