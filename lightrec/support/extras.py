"""Optional packages, which are installed as extras."""

from importlib.util import find_spec

from lightrec.errors import require

_MODULES = {
    "dashboard": ("wandb_workspaces",),
    "database": ("psycopg", "sqlalchemy"),
    "delta": ("deltalake",),
    "download": ("pooch", "requests"),
    "excel": ("xlsxwriter",),
    "experiments": ("optuna", "tabulate"),
    "serve": ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"),
    "text": ("sentence_transformers",),
}


def require_extra(name: str, purpose: str = "This") -> None:
    """Refuse with the install command unless the packages of this extra are installed."""
    require(all(map(find_spec, _MODULES[name])), f"{purpose} needs the extra `{name}`: pip install 'lightrec[{name}]'")
