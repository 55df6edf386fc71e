# Small tensors share a message: a step with 200 scalar variables on a ps takes as many writes to the
# network as one with 2.
# RUN: %python %s

import socket
import struct
import threading

from harness import Cluster, free_address, run, scratch
from programs import function

STEPS = 20


def program(count):
    scalar = "tensor<f32>"
    lines = [f"%one = dtf.constant dense<1.0> : {scalar}"]
    for i in range(count):
        lines += [
            f'%v{i} = dtf.variable "v{i}" on "/job:ps" : {scalar}',
            f"dtf.assign %v{i}, %one : {scalar}",
            f"%x{i}, %read{i} = dtf.read %v{i} : {scalar}",
            f'%y{i} = dtf.add %x{i}, %one on "/job:worker" : {scalar}',
            f"dtf.assign_add %v{i}, %y{i} : {scalar}",
        ]
    return scratch(".mlir", function({}, lines, {"y0": scalar}))


class Relay:
    """Passes one connection on, and counts the HTTP/2 DATA frames on it."""

    def __init__(self, address, target):
        self.frames = []
        self.listener = socket.create_server(self.split(address))
        threading.Thread(target=self.serve, args=(target,), daemon=True).start()

    @staticmethod
    def split(address):
        return address.split(":")[0], int(address.split(":")[1])

    def serve(self, target):
        client, _ = self.listener.accept()
        server = socket.create_connection(self.split(target))
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.sendall(client.recv(len(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), socket.MSG_WAITALL))
        threading.Thread(target=self.copy, args=(server, client), daemon=True).start()
        self.copy(client, server)

    def copy(self, source, sink):
        stream = source.makefile("rb")
        while len(header := stream.read(9)) == 9:
            (length,) = struct.unpack(">I", b"\0" + header[:3])
            if header[3] == 0:
                self.frames.append(length)
            sink.sendall(header + stream.read(length))


with Cluster(ps=1, worker=1) as cluster:
    hidden = free_address()
    relay = Relay(cluster.addresses["ps"][0], hidden)
    cluster.start("ps", 0, f"--listen={hidden}", "--transport=grpc")
    cluster.start("worker")
    for count in (2, 200):
        relay.frames.clear()
        assert run(program(count), cluster.connect(), f"--steps={STEPS}")["y0"] == 2
        # Start, the values, the changes and done; and a few frames to greet and install.
        assert 4 * STEPS <= len(relay.frames) <= 4 * STEPS + 8, (count, len(relay.frames))
