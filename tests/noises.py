"""Instruments' noise, drawn without the package. Each kind takes a grey image and a generator."""

import numpy as np
from scipy.ndimage import convolve, gaussian_filter


def white(clean, rng, sigma=0.04):
    return clean + rng.normal(0, sigma, clean.shape)


def shaped(noise, sigma):
    return sigma * noise / noise.std()


def rows(clean, rng, sigma=0.03):
    return white(clean, rng) + rng.normal(0, sigma, (len(clean), 1))


def columns(clean, rng):
    return rows(clean.T, rng, 0.08).T


def banding(clean, rng):
    return white(clean, rng) + shaped(gaussian_filter(rng.normal(size=(len(clean), 1)), 1), 0.04)


def two_amplifiers(clean, rng):
    return rows(clean, rng) + 0.1 * (-1) ** np.arange(len(clean))[:, None]


def wave(clean, rng, down=0.11, across=-0.07):
    y, x = np.indices(clean.shape)
    return white(clean, rng) + 0.05 * np.cos(2 * np.pi * (down * y + across * x) + 1)


def salt_and_pepper(clean, rng, share=0.04):
    stuck = rng.integers(0, 2, clean.shape)
    return np.where(rng.random(clean.shape) < share, stuck, white(clean, rng))


def hot_pixels(clean, rng):
    return white(clean, rng, 0.02) + (rng.random(clean.shape) < 0.01) * rng.uniform(
        0.3, 1, clean.shape
    )


def ramp(clean, rng, blur=0):
    noise = shaped(gaussian_filter(rng.normal(size=clean.shape), blur), 1)
    return clean + noise * np.linspace(0.02, 0.12, clean.shape[1])


def smear(clean, rng, lengths=(1.5, 0)):
    return clean + shaped(gaussian_filter(rng.normal(size=clean.shape), lengths), 0.07)


def long_streaks(clean, rng):
    return white(smear(clean, rng, (0, 12)), rng)


def diagonal(clean, rng):
    return white(clean, rng, 0.01) + shaped(convolve(rng.normal(size=clean.shape), np.eye(5)), 0.07)


def sharpened(clean, rng):
    noise = rng.normal(size=clean.shape)
    return clean + shaped(noise - gaussian_filter(noise, 1.2), 0.12)


def log_speckle(clean, rng):
    return clean + 0.08 * (np.log(rng.exponential(size=clean.shape)) + np.euler_gamma)


def heavy_tails(clean, rng):
    return clean + rng.laplace(0, 0.06, clean.shape)


def photons(clean, rng):
    return rng.poisson(30 * clean) / 30


def speckle(clean, rng):
    return clean * rng.gamma(6, 1 / 6, clean.shape)
