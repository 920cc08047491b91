"""The `mlp` learner and flightsw's Adam in PyTorch, on MNIST.

The rows are tensors that each worker keeps, which is faster than the DataLoader of Flower's quickstart.
"""

from functools import cache

import numpy as np
import torch
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg
from torch import nn

client = ClientApp()


@cache
def network():
    model = nn.Sequential(nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    nn.init.kaiming_normal_(model[0].weight, nonlinearity="relu")
    for zeroed in (model[0].bias, *model[2].parameters()):
        nn.init.zeros_(zeroed)
    return model


@cache
def rows(path, split):
    with np.load(path) as arrays:
        pixels, labels = (torch.from_numpy(arrays[f"{name}_{split}"]) for name in "xy")
    return pixels.flatten(1).float().div_(255), labels.long()


@client.train()
def train(message, context):
    config, node, model = message.content["config"], context.node_config, network()
    share = slice(node["partition-id"], None, node["num-partitions"])
    features, labels = (whole[share] for whole in rows(config["path"], "train"))
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    adam = torch.optim.Adam(model.parameters(), 0.01 / config["server-round"] ** 0.4, eps=1e-3, fused=True)
    for batch in torch.randperm(len(labels)).split(32)[: config["steps"]]:
        adam.zero_grad()
        nn.functional.cross_entropy(model(features[batch]), labels[batch]).backward()
        adam.step()
    reply = {
        "arrays": ArrayRecord(model.state_dict()),
        "metrics": MetricRecord({"num-examples": len(labels)}),
    }
    return Message(RecordDict(reply), reply_to=message)


class Scheduled(FedAvg):
    """Each round has as many clients as that round of the mission had."""

    def __init__(self, clients, updates):
        super().__init__(
            fraction_train=1 / clients,
            fraction_evaluate=0,
            min_available_nodes=clients,
            train_metrics_aggr_fn=lambda replies, _: MetricRecord({"replies": len(replies)}),
        )
        self.updates = updates

    def configure_train(self, server_round, *arguments):
        self.min_train_nodes = self.updates[server_round - 1]
        return super().configure_train(server_round, *arguments)


def serve(grid, clients, path, updates, steps):
    model, (features, labels) = network(), rows(path, "test")

    @torch.no_grad()
    def evaluate(_, arrays):
        model.load_state_dict(arrays.to_torch_state_dict())
        return MetricRecord({"accuracy": (model(features).argmax(1) == labels).float().mean().item()})

    result = Scheduled(clients, updates).start(
        grid,
        ArrayRecord(model.state_dict()),
        len(updates),
        train_config=ConfigRecord({"path": path, "steps": steps}),
        evaluate_fn=evaluate,
    )
    return {
        "test_accuracy": result.evaluate_metrics_serverapp[len(updates)]["accuracy"],
        "parameters": sum(each.numel() for each in model.parameters()),
        "updates_aggregated": sum(each["replies"] for each in result.train_metrics_clientapp.values()),
    }
