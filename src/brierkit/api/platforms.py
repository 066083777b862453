"""--platform: the part of `score` and `leaderboard` that hands over to a platform's own rules."""

from typing import Any

from brierkit.api.intake import COMMON, Planning, intake
from brierkit.api.result import Result
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.platforms import NAMES, PlatformOptions

__all__ = ["PlatformOptions", "on_platform"]


def on_platform(source: object, options: dict[str, Any], ranked: bool = False) -> Result | None:
    """The result under the platform that `options` names, if any. Its keywords leave `options`."""
    own = PlatformOptions.take(options)
    if own.platform is None:
        for name in own.changed():
            raise UsageError(f"{own.flag(name)} belongs to --platform. Name the platform too.")
        return None
    from brierkit.platforms.summary import platform_findings

    _refuse_fixed(own, options, ranked)
    per_question = bool(options.pop("per_question", False))
    data, protocol = intake(source, options, name_by_file=ranked)
    data = data.in_memory()
    data.require_dates()
    if own.platform == "all":
        from brierkit.platforms.side_by_side import side_by_side

        return Result.of(side_by_side(data, protocol, own))
    return Result.of(platform_findings(data, protocol, own, ranked, per_question))


def _refuse_fixed(own: PlatformOptions, options: dict[str, Any], ranked: bool) -> None:
    """An option that a platform's rules leave no room for is refused, never ignored."""
    from brierkit.platforms.summary import module_of

    if ranked and (own.platform == "all" or own.community):
        raise UsageError("That has no ranking. Use `score` with the same options.")
    about_input = [group for group in COMMON if group not in (Protocol, Planning)]
    accepted = {"platform", "forecaster", *(name for g in about_input for name in g.specs())}
    if own.platform == "all":
        accepted |= {name for n in NAMES for name in module_of(n).ACCEPTS if name in own.specs()}
        accepted -= {"community"}
    else:
        platform = module_of(own.platform or "")
        accepted |= {"by", "per_question", *platform.ACCEPTS, *["board"] * bool(platform.BOARDS)}
        if platform.BOARDS and own.board and own.board not in platform.BOARDS:
            boards = ", ".join(platform.BOARDS)
            raise UsageError(f"{platform.TITLE} has no --board {quote(own.board)}. Use {boards}.")
    for name, value in (options | own.changed()).items():
        unset = value is None or value is False or (isinstance(value, tuple | list) and not value)
        if not unset and name not in accepted:
            raise UsageError(
                f"--platform {own.platform} follows its own rules, which leave no room for "
                f"--{name.replace('_', '-')}. Leave out one of the two."
            )
