"""One function that trains under PyTorch and under JAX: the snake activation, x + sin(ax)^2 / a.

Only the forward kernel is written here. A small network learns a wave with it.
"""

import argparse
import math

import numpy as np

import lanewise as lw

STEPS, RATE, WIDTH = 301, 0.02, 32


@lw.kernel
def activate(item: lw.Item, x, alpha, y):
    i, j = item.get_id(0), item.get_id(1)
    y[i, j] = x[i, j] + math.sin(alpha[j] * x[i, j]) ** 2 / alpha[j]


def snake(x, alpha):
    """Takes a batch of features, and one frequency for each feature."""
    y = lw.empty_like(x)
    activate[lw.Range(x.shape)](x, alpha, y)
    return y


def network(activation, weights, x):
    first, bias, alpha, last = weights
    return activation(x * first + bias, alpha) @ last


def train_with_torch(start, x, wave, device):
    import torch

    activation = lw.torch.op(snake)
    x, wave, *weights = (torch.tensor(each, device=device) for each in (x, wave, *start))
    optimizer = torch.optim.Adam([each.requires_grad_() for each in weights], lr=RATE)
    for _ in range(STEPS):
        fitted = network(activation, weights, x)
        optimizer.zero_grad()
        ((fitted - wave) ** 2).mean().backward()
        optimizer.step()
        yield fitted.detach().cpu().numpy()


def train_with_jax(start, x, wave, device):
    import jax
    from jax.example_libraries.optimizers import adam

    jax.config.update("jax_platforms", device)
    activation, (begin, update, weights_of) = lw.jax.op(snake), adam(RATE)

    def loss(weights):
        fitted = network(activation, weights, x)
        return ((fitted - wave) ** 2).mean(), fitted

    @jax.jit
    def improve(step, state):
        gradients, fitted = jax.grad(loss, has_aux=True)(weights_of(state))
        return update(step, gradients, state), fitted

    state = begin(start)
    for step in range(STEPS):
        state, fitted = improve(step, state)
        yield np.asarray(fitted)


def draw(x, wave, fits, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(9, 3), layout="constrained")
    axes.plot(x, wave, color="0.8", linewidth=6, label="the wave")
    for step in (0, 30, STEPS - 1):
        axes.plot(x, fits[step], label=f"step {step}")
    axes.legend()
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax", action="store_true", help="train with JAX, and not with PyTorch")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--picture", help="where to save a picture (needs matplotlib)")
    options = parser.parse_args()

    x = np.linspace(-3, 3, 256, dtype=np.float32)[:, None]
    wave = np.sin(4 * x[:, 0]) + x[:, 0] / 2
    first, bias, last = np.random.default_rng(0).uniform(-1, 1, (3, WIDTH)).astype(np.float32)
    start = first, bias, np.full(WIDTH, 2, np.float32), last / 6
    train = train_with_jax if options.jax else train_with_torch
    fits = list(train(start, x, wave, options.device))
    for step in range(0, STEPS, 100):
        print(f"step {step}: loss {np.mean((fits[step] - wave) ** 2):.5f}")
    if options.picture:
        draw(x, wave, fits, options.picture)


if __name__ == "__main__":
    main()
