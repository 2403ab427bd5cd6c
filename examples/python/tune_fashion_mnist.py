"""Tunes the layers, dropout and optimizer of a small classifier for Fashion-MNIST."""

from datetime import timedelta
from itertools import islice
from typing import Annotated, Any, Literal, TypeAlias

import images
import torch
from torch import nn
from torch.utils.data import DataLoader

import flowrun

Loader: TypeAlias = DataLoader[Any]


@flowrun.step(outputs=("trainloader", "validloader"))
def start(data: str) -> tuple[Loader, Loader]:
    train, test = images.fashion_mnist(data)
    return DataLoader(train, 128, shuffle=True), DataLoader(test, 128, shuffle=True)


def define_model(trial: flowrun.RunningTrial) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    inputs = 28 * 28
    for layer in range(trial.suggest_int("layers", 1, 3)):
        units = trial.suggest_int(f"units{layer}", 4, 128)
        dropped = trial.suggest_float(f"dropout{layer}", 0.2, 0.5)
        layers += [nn.Linear(inputs, units), nn.ReLU(), nn.Dropout(dropped)]
        inputs = units
    return nn.Sequential(*layers, nn.Linear(inputs, 10))


@flowrun.step(name="trial", gpus=0.25, outputs="model")
def objective(
    trial: flowrun.RunningTrial, train: Loader, validation: Loader, epochs: int
) -> tuple[float, nn.Module]:
    device = trial.device
    model = define_model(trial).to(device)
    kind = trial.choice(
        "optimizer", [torch.optim.Adam, torch.optim.RMSprop, torch.optim.SGD]
    )
    optimizer = kind(
        model.parameters(), trial.suggest_float("rate", 1e-5, 1e-1, log=True)
    )

    accuracy = 0.0
    for epoch in range(epochs):
        model.train()
        for pixels, labels in islice(train, 30):
            optimizer.zero_grad()
            logits = model(pixels.to(device) / 255)
            nn.functional.cross_entropy(logits, labels.to(device)).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            hits = [
                model(pixels.to(device) / 255).argmax(1).cpu() == labels
                for pixels, labels in islice(validation, 10)
            ]
        accuracy = float(torch.cat(hits).double().mean())
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise flowrun.Pruned
    return accuracy, model


@flowrun.step(outputs=("score", "parameters", "model"))
def best(score: float, parameters: object, model: flowrun.Ref[nn.Module]) -> object:
    print(f"Best validation accuracy was {score:.3f}.")
    return score, parameters, model


@flowrun.flow
def tune_fashion_mnist(
    trials: Annotated[int, "The most trials"] = 100,
    time: Annotated[timedelta, "Start no trial after so long"] = timedelta(minutes=10),
    sampler: Literal["auto", "tpe", "random"] = "auto",
    pruner: Literal["median", "halving", "none"] = "median",
    epochs: Annotated[int, "Each of 30 batches"] = 10,
    data: Annotated[str, "The folder of Fashion-MNIST; fetched if not given"] = "",
) -> None:
    search = flowrun.study(
        objective,
        direction="maximize",
        trials=trials,
        time=time,
        sampler=sampler,
        pruner=pruner,
    )
    best(*search(*start(data), epochs))
