"""Write the synthetic markets, in the form of Manifold's replies, and forecasts on some of them."""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy.special import expit, logit, ndtr

HERE = Path(__file__).parent
START, DAY = 1_736_121_600_000, 86_400_000  # 2025-01-06, in milliseconds
DAYS_LEFT = np.array([59, 45, 33, 20, 9, 4, 2])  # when bets are made; a market runs for 60


def main():
    rng, markets, mine = np.random.default_rng(8), [], ["question,time,p"]
    for number in range(60):
        opens, name = START + 3 * number * DAY, f"synthetic{number + 1}"
        news = rng.normal(0, 0.7) + np.cumsum(rng.normal(0, 60**-0.5, 70))
        chances = ndtr(news[60 - DAYS_LEFT] / np.sqrt((DAYS_LEFT + 9) / 60)).clip(0.01, 0.99)
        # Traders are a little too fond of long shots.
        prices = [0.5, *expit(0.8 * logit(chances) + rng.normal(0, 0.2, 7)).round(3).tolist()]
        times = (opens + (60 - DAYS_LEFT) * DAY).tolist()
        markets.append(
            {
                "id": name,
                "slug": f"synthetic-question-{number + 1}",
                "question": f"Synthetic question {number + 1}",
                "outcomeType": "BINARY",
                "mechanism": "cpmm-1",
                "groupSlugs": [("politics", "science", "sports")[number % 3]],
                "createdTime": opens,
                "closeTime": opens + 60 * DAY,
                "resolutionTime": opens + 70 * DAY,
                "uniqueBettorCount": 20,
                "isResolved": True,
                "resolution": "CANCEL" if number == 7 else "YES" if news[-1] > 0 else "NO",
                "bets": [
                    {"createdTime": time, "probBefore": before, "probAfter": after, "amount": 50}
                    for time, before, after in zip(times, prices, prices[1:], strict=False)
                ],
            }
        )
        if number % 2 == 0:
            made = datetime.fromtimestamp((times[3] + DAY) / 1000, UTC)
            said = expit(logit(chances[3]) + rng.normal(0, 0.5)).clip(0.01, 0.99)
            mine.append(f"synthetic-question-{number + 1},{made:%Y-%m-%d},{said:.2f}")
    lines = ",\n".join(json.dumps(market, separators=(",", ":")) for market in markets)
    (HERE / "markets").mkdir(exist_ok=True)
    (HERE / "markets" / "manifold.json").write_text(f"[\n{lines}\n]\n", "utf-8")
    (HERE / "mine.csv").write_text("\n".join(mine) + "\n", "utf-8")

    season = ["Div,Date,HomeTeam,AwayTeam,FTR,B365H,B365D,B365A,B365CH,B365CD,B365CA"]
    for number in range(60):
        chances = rng.dirichlet([9, 6, 6])
        quotes = [rng.dirichlet(chances * skill) for skill in (60, 200)]
        odds = ",".join(f"{max(1 / (1.05 * p), 1.01):.2f}" for p in np.concatenate(quotes))
        played = datetime.fromtimestamp((START + 2 * number * DAY) / 1000, UTC)
        teams = f"Team {number % 10},Team {(number + 1 + number // 10) % 10}"
        season.append(f"X1,{played:%d/%m/%Y},{teams},{rng.choice(list('HDA'), p=chances)},{odds}")
    (HERE / "season.csv").write_text("\n".join(season) + "\n", "utf-8")


if __name__ == "__main__":
    main()
