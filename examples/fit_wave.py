"""Finds a soft spot in a rod from its echoes, by descending the gradient of a whole simulation."""

import argparse

import numpy as np

import lanewise as lw

CELLS = 128
PLACES = np.arange(CELLS)


@lw.kernel
def advance(item: lw.Item, speed, now, before):
    """A step of the wave equation. The new state replaces the oldest."""
    i = item.get_id(0) + 1
    before[i] = 2 * now[i] - before[i] + speed[i] ** 2 * (now[i - 1] - 2 * now[i] + now[i + 1])


@lw.kernel
def listen(item: lw.Item, now, step, heard):
    microphone = item.get_id(0)
    heard[step, microphone] = now[8 if microphone == 0 else CELLS - 8]


@lw.kernel
def add_squared_errors(item: lw.Item, heard, expected, loss):
    step = item.get_id(0)
    lw.atomic_add(loss, 0, np.sum((heard[step] - expected[step]) ** 2))


def simulate(speed, steps):
    now = lw.asarray(np.exp(-(((PLACES - 24) / 6) ** 2)), device=speed.device, copy=True)
    before, heard = now.copy(), lw.empty((steps, 2), device=speed.device)
    for step in range(steps):
        advance[CELLS - 2](speed, now, before)
        now, before = before, now
        listen[2](now, step, heard)
    return heard


def draw(truth, fitted, losses, path):
    import matplotlib.pyplot as plt

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
    left.plot(truth, label="true")
    left.plot(fitted, label="fitted")
    left.set(xlabel="cell", ylabel="speed of sound")
    left.legend()
    right.semilogy(losses)
    right.set(xlabel="round", ylabel="loss")
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=80)
    parser.add_argument("--device", default="cpu", help="such as cpu, gpu or opencl")
    parser.add_argument("--picture", help="where to save a picture (needs matplotlib)")
    options = parser.parse_args()

    truth = 0.8 - 0.15 * np.exp(-(((PLACES - 75) / 8) ** 2))
    expected = simulate(lw.asarray(truth, device=options.device), options.steps)
    guess, momentum, losses = np.full(CELLS, 0.8), np.zeros(CELLS), []
    for turn in range(options.rounds):
        speed = lw.asarray(guess, device=options.device, copy=True)
        with lw.Tape(speed, memory_limit=100 * speed.nbytes) as tape:
            heard, loss = simulate(speed, options.steps), lw.zeros(1, device=speed.device)
            add_squared_errors[options.steps](heard, expected, loss)
        (gradient,) = tape.gradient(loss)
        momentum = 0.85 * momentum + lw.asnumpy(gradient)
        guess -= 0.6 / options.steps * momentum
        losses.append(loss.item())
        if turn % 10 == 0 or turn == options.rounds - 1:
            print(f"round {turn}: loss {losses[-1]:.6f}")
    print(f"the soft spot is at cell {guess.argmin()}, and truly at {truth.argmin()}")
    if options.picture:
        draw(truth, guess, losses, options.picture)


if __name__ == "__main__":
    main()
