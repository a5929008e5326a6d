"""A stand-in for a server that loads a model: `server.py PORT MODEL`. It notes each start in starts.txt.

It never flushes what it prints. Its answer is the model's name, the text of MODEL.weights, and its GPU. Some names of
models and some requests make it misbehave.
"""

# Importing pathlib would slow every start.
# ruff: noqa: PTH123
import os
import signal
import socket
import sys
import time

port = int(sys.argv[1])
model = sys.argv[2]
gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "")
pids = [os.getpid()]

if model == "family":  # it has a child in another session, and neither ends when it is asked to
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = os.fork()
    if not child:
        os.setsid()
        os.execve("/bin/sleep", ["sleep", "300"], {})
    pids.append(child)
with open("starts.txt", "a") as starts:
    print(model, *pids, file=starts)
if "CONTEXTS" in os.environ:
    open(f"{os.environ['CONTEXTS']}/{os.getpid()}", "w").close()

print("loading", model, os.environ.get("HF_TOKEN", ""))
if model == "huge":
    sys.exit("error: out of memory")
if model == "slow":
    time.sleep(1)
with open(f"{model}.weights") as file:
    weights = file.read().strip()

if model == "eager":
    print(f"listening on {port}")
    time.sleep(0.5)
if model == "patient":  # it goes on loading
    time.sleep(300)
server = socket.create_server(("127.0.0.1", port), reuse_port=model == "sharing")
print(f"\x1b[32mlistening\x1b[0m on {port}")
while True:
    connection, _ = server.accept()
    request = connection.recv(100).decode()
    if request == "crash":  # it drops the connection well before it exits
        connection.close()
        server.close()
        time.sleep(0.2)
        sys.exit("error: an illegal memory access")
    if request == "vanish":  # its client will wait for ever, or not care
        os._exit(7)
    if request == "hang":
        time.sleep(300)
    if request == "lazy":
        with open("adapter.weights") as file:
            weights = file.read().strip()
    connection.sendall(f"model={model} weights={weights} gpu={gpu}.".encode())
    connection.close()
