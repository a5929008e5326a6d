"""A stand-in for a load generator: `client.py PORT REQUEST`. It is also a function to sweep."""

import os
import socket
import sys
import time


def ask(port, request):
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        connection.sendall(str(request).encode())
        answer = connection.recv(100).decode()
    if request == "vanish":
        time.sleep(300)
    if not answer:
        raise ConnectionError("no answer")
    print(answer, f"client={os.environ.get('CUDA_VISIBLE_DEVICES', '')}.")


if __name__ == "__main__":
    ask(*sys.argv[1:])
