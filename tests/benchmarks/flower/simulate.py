"""Runs one of the apps beside it in Flower's simulation, and prints its result as JSON.

    python simulate.py APP CLIENTS ARGUMENTS_AS_JSON

It runs in Flower's own environment. An app is a module, so that a worker imports it once and keeps its data.
"""

import json
import os
import sys
from importlib import import_module

from flwr.serverapp import ServerApp
from flwr.simulation import run_simulation

app, clients, arguments = import_module(sys.argv[1]), int(sys.argv[2]), json.loads(sys.argv[3])
server, results = ServerApp(), []


@server.main()
def main(grid, context):
    results.append(app.serve(grid, clients, **arguments))


# A worker for each core. Flower's default of two cores for a client would leave only one worker on a laptop.
resources = {
    "client_resources": {"num_cpus": 1},
    "init_args": {
        "num_cpus": len(os.sched_getaffinity(0)),
        "_node_ip_address": "127.0.0.1",
        "include_dashboard": False,
    },
}
run_simulation(server, app.client, clients, backend_config=resources)
print(json.dumps(results[0]))
