"""The server, on a free loopback port."""

import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import uvicorn


@contextmanager
def serving(*flags):
    """`brierkit serve` as a user starts it. Gives the page's address."""
    command = [sys.executable, "-m", "brierkit", "serve", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def hosting(app):
    """An app in this process, where a test can patch it. Gives a client."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
