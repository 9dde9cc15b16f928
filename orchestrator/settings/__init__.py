"""The config: its shape, and the layers that it is read from."""

from .config import Config, ModelConfig, ProviderConfig, Retry
from .layers import Settings, load_config, overlay, preset_names
from .shipped import shipped

__all__ = [
    "Config",
    "ModelConfig",
    "ProviderConfig",
    "Retry",
    "Settings",
    "load_config",
    "overlay",
    "preset_names",
    "shipped",
]
