"""Clients that send the model straight back, so that a round is all overhead."""

import time

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg

client = ClientApp()


@client.train()
def train(message, context):
    reply = {"arrays": message.content["arrays"], "metrics": MetricRecord({"num-examples": 100})}
    return Message(RecordDict(reply), reply_to=message)


def serve(grid, clients, rounds, parameters):
    """Seconds for each client and round."""
    ends_s = []
    strategy = FedAvg(
        fraction_evaluate=0,
        min_train_nodes=clients,
        min_available_nodes=clients,
        train_metrics_aggr_fn=lambda replies, _: MetricRecord({"replies": len(replies)}),
    )
    model = ArrayRecord([np.zeros(parameters, np.float32)])
    result = strategy.start(grid, model, rounds, evaluate_fn=lambda *_: ends_s.append(time.perf_counter()))
    assert [each["replies"] for each in result.train_metrics_clientapp.values()] == [clients] * rounds
    # The first entry is before round 1, and round 1 starts the workers.
    return (ends_s[-1] - ends_s[1]) / (rounds - 1) / clients
