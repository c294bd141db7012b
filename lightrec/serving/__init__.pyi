from .comparison import compare as compare
from .output import write as write
from .run import Run as Run
from .run import load as load
