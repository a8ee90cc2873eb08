"""Options of the model-based tests. The defaults are the gate's; larger values search longer."""

from oslo_config import cfg

OPTIONS: list[cfg.Opt] = [
    cfg.IntOpt(
        "model_first_seed",
        default=1,
        min=0,
        help="The seed of the first sequence of each model-based test.",
    ),
    cfg.IntOpt(
        "model_seeds",
        default=1,
        min=1,
        help="How many sequences each model-based test runs, with consecutive seeds.",
    ),
    cfg.IntOpt(
        "model_rounds",
        default=1,
        min=1,
        max=50,
        help="How many times a sequence goes through all its moves. Rounds after the first add "
        "slower moves, such as those with floating IPs.",
    ),
    cfg.IntOpt(
        "model_shrink_time",
        default=60,
        min=0,
        help="For how many seconds a sequence that fails is shrunk. With 0 it is printed whole.",
    ),
]
