"""Usage: pytorch_logits.py FOLDER

Loads the weights that flowrun exported into FOLDER as PyTorch's users would, and saves the logits
that they give for FOLDER/images.npy. It also saves weights of PyTorch's own making.
"""

import sys
from pathlib import Path

import numpy
import torch
from safetensors.torch import load_file, save_file
from torch import nn


class SmallNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 6, 5)
        self.conv2 = nn.Conv2d(6, 16, 5)
        self.fc1 = nn.Linear(400, 120)
        self.fc2 = nn.Linear(120, 84)
        self.fc3 = nn.Linear(84, 10)

    def forward(self, x):
        for convolution in (self.conv1, self.conv2):
            x = nn.functional.max_pool2d(convolution(x).relu(), 2)
        return self.fc3(self.fc2(self.fc1(x.flatten(1)).relu()).relu())


def every_layer():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, 2, 1),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(64, 8),
        nn.BatchNorm1d(8),
        nn.GELU(),
        nn.Tanh(),
        nn.Linear(8, 3),
    )


folder = Path(sys.argv[1])
images = torch.from_numpy(numpy.load(folder / "images.npy"))


def save_logits(model, name):
    numpy.save(folder / f"{name}.npy", model.eval()(images).detach().numpy())


for name, build in (("small_net", SmallNet), ("every_layer", every_layer)):
    for suffix, load in (("pt", torch.load), ("safetensors", load_file)):
        model = build()
        model.load_state_dict(load(folder / f"{name}.{suffix}"), strict=True)
        save_logits(model, f"{name}.{suffix}")

model = every_layer()
model(images)
save_file(model.state_dict(), folder / "from_pytorch.safetensors")
save_logits(model, "from_pytorch.safetensors")
