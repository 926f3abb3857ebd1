import os
import socket
import subprocess
import sys

from tenderhall_base.processes import end_marked
from tests.support.ports import free_port
from tests.support.waiting import unique

# When it is asked to end, its first thread goes at once, and its second holds the port a little longer.
SLOW_TO_END = """
import ctypes, os, signal, socket, sys, threading
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(flush=True)
signal.sigwait([signal.SIGTERM])
threading.Timer(0.5, os._exit, [0]).start()
ctypes.CDLL(None).pthread_exit(None)
"""


def test_an_ended_process_has_let_go_of_its_port():
    port, mark = free_port(), unique()
    argv = [sys.executable, "-c", SLOW_TO_END, str(port)]
    with subprocess.Popen(argv, env=os.environ | {"MARK": mark}, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        end_marked("MARK", mark, grace=60)
        socket.create_server(("127.0.0.1", port)).close()
        assert server.poll() == 0
