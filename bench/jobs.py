"""How often the right straggler is named in simulated jobs, and a healthy job is accused."""

from common import Build, json_from, show


def stragglers(build: Build) -> None:
    print("100 healthy jobs, and 100 with a rank that is late by 5%; steps have 1% of jitter")
    for row in json_from([build.program("stragglers")]):
        found = "named in {named}, with its cause in {right_cause}".format(**row)
        found += f", an all-clear in {row['overlooked']}"
        show(row["case"], found, "95 and 90", row["named"] >= 95 and row["right_cause"] >= 90)
        healthy = "{false_alarms} false alarms, cannot tell in {undecided}".format(**row)
        show("  healthy", healthy, "at most 1", row["false_alarms"] <= 1)
