"""The work of tune_fashion_mnist, with Optuna, PyTorch and torchvision on one thread.

Usage: optuna_fashion_mnist.py FOLDER SEED, where FOLDER/FashionMNIST/raw holds the files.
It prints the best score.
"""

import itertools
import sys

import optuna
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def loader(train: bool) -> DataLoader:
    images = datasets.FashionMNIST(sys.argv[1], train, transforms.ToTensor())
    return DataLoader(images, batch_size=128, shuffle=True)


def define_model(trial: optuna.Trial) -> nn.Module:
    layers = [nn.Flatten()]
    inputs = 28 * 28
    for layer in range(trial.suggest_int("layers", 1, 3)):
        units = trial.suggest_int(f"units{layer}", 4, 128)
        dropped = trial.suggest_float(f"dropout{layer}", 0.2, 0.5)
        layers += [nn.Linear(inputs, units), nn.ReLU(), nn.Dropout(dropped)]
        inputs = units
    return nn.Sequential(*layers, nn.Linear(inputs, 10))


def objective(trial: optuna.Trial, train: DataLoader, validation: DataLoader) -> float:
    model = define_model(trial)
    kind = trial.suggest_categorical("optimizer", ["Adam", "RMSprop", "SGD"])
    rate = trial.suggest_float("rate", 1e-5, 1e-1, log=True)
    optimizer = getattr(torch.optim, kind)(model.parameters(), lr=rate)
    for epoch in range(10):
        model.train()
        for images, labels in itertools.islice(train, 30):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            correct = sum(
                int((model(images).argmax(1) == labels).sum())
                for images, labels in itertools.islice(validation, 10)
            )
        accuracy = correct / 1280
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return accuracy


def main() -> None:
    seed = int(sys.argv[2])
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    train, validation = loader(True), loader(False)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(lambda t: objective(t, train, validation), n_trials=100, timeout=600)
    print(study.best_value)


if __name__ == "__main__":
    main()
