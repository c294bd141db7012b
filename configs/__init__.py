"""The shipped presets, installed as `lightrec.configs`."""
