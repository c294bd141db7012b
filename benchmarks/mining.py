"""What mining from a pool of 16 adds to a float32 step of 3-layer LightGCN on Gowalla, at batch 2,048.

LIGHTREC_DATA=... python benchmarks/mining.py
"""

from timing import lightrec_step, medians

SAMPLERS = ("Uniform", "DNS", "Curriculum", "SemiHard", "DistanceWeighted")

if __name__ == "__main__":
    timers = {
        name: lightrec_step(["--config=gowalla/lightgcn-paper", f"--model.sampler={name}"], steps=30)
        for name in SAMPLERS
    }
    seconds = medians(timers, rounds=9)
    for name, value in seconds.items():
        print(f"{name:18}{value * 1000:6.0f} ms {value / seconds['Uniform'] - 1:+6.0%}")
