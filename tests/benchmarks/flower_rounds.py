"""Prints Flower's seconds per client and round, with no training. It runs in Flower's own environment."""

import os
import sys
import time

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation

clients, rounds, parameters = map(int, sys.argv[1:])
client, server, ends_s = ClientApp(), ServerApp(), []


@client.train()
def train(message, context):
    reply = {"arrays": message.content["arrays"], "metrics": MetricRecord({"num-examples": 100})}
    return Message(RecordDict(reply), reply_to=message)


@server.main()
def main(grid, context):
    strategy = FedAvg(fraction_evaluate=0, min_train_nodes=clients, min_available_nodes=clients)
    model = ArrayRecord([np.zeros(parameters, np.float32)])
    strategy.start(grid, model, rounds, evaluate_fn=lambda *_: ends_s.append(time.perf_counter()))


resources = {
    "client_resources": {"num_cpus": 1},
    "init_args": {"num_cpus": os.cpu_count(), "_node_ip_address": "127.0.0.1", "include_dashboard": False},
}
run_simulation(server, client, clients, backend_config=resources)
# The first entry is before round 1, and round 1 starts the workers.
print((ends_s[-1] - ends_s[1]) / (rounds - 1) / clients)
