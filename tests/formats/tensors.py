"""Usage: tensors.py FROM INTO

Loads each tensor file in FROM with its real reader and prints what it holds, then saves that into
INTO with the real writer.
"""

import sys
import zipfile
from pathlib import Path

import numpy as np


def show(name, dtype, shape, data):
    print(name, f"{str(dtype).removeprefix('torch.')}{list(shape)}", data.hex())


def show_tensors(tensors):
    import torch

    for name, tensor in tensors.items():
        assert tensor.is_contiguous()
        elements = tensor.reshape(-1).view(torch.uint8).tolist()
        show(name, tensor.dtype, tensor.shape, bytes(elements))


def copy_npy(file, into):
    array = np.load(file)
    show(file.stem, array.dtype, array.shape, array.tobytes())
    for major in (1, 2, 3):
        with open(into / f"{file.stem}.{major}.npy", "wb") as out:
            np.lib.format.write_array(out, array, version=(major, 0))


def copy_safetensors(file, into):
    from safetensors.torch import load_file, save_file

    tensors = load_file(file)
    show_tensors(tensors)
    save_file(tensors, into / file.name, metadata={"format": "pt"})


def show_state_dict(file):
    import torch

    with zipfile.ZipFile(file) as archive:
        assert archive.testzip() is None
    show_tensors(torch.load(file, weights_only=True))
    mapped = torch.load(file, weights_only=True, mmap=True)
    assert all(tensor.data_ptr() % 64 == 0 for tensor in mapped.values())
    show_tensors(mapped)


def main(source, into):
    for file in source.glob("*.npy"):
        copy_npy(file, into)
    for file in source.glob("*.safetensors"):
        copy_safetensors(file, into)
    for file in source.glob("*.pt"):
        show_state_dict(file)


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    main(*map(Path, sys.argv[1:]))
