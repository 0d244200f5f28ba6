"""The two files that follow from the source alone."""

from collections import Counter
from collections.abc import Mapping

from benchseal.format.records import plain
from benchseal.protocols.mnist import pins
from benchseal_runners.course.gate.inventory import Inventory
from benchseal_runners.course.gate.wording import Grade


def lesson_evidence(inventory: Inventory, grades: Mapping[str, Grade]) -> dict[str, object]:
    return {
        "format": 1,
        "name": inventory.name,
        "note": "The most that each lesson may claim once it has run. None may claim a paper's benchmark.",
        "grades": dict(sorted(Counter(grades.values()).items())),
        "lessons": {
            name: {
                "data": lesson.data,
                "wording": grades[name],
                "claim_allowed": "none" if grades[name] == "review-required" else inventory.strongest,
            }
            for name, lesson in inventory.lessons.items()
        },
    }


def profiles(inventory: Inventory) -> dict[str, object]:
    lessons = inventory.lessons
    profile = {
        "protocol": inventory.protocol,
        "status": "defined",
        "runs": sum(len(lesson.seeds) for lesson in lessons.values()),
        **({"data_sha256": pins.MNIST_SHA256} if inventory.protocol == pins.V1 else {}),
        "lessons": {name: {"seeds": one.seeds, **plain(one.definition)} for name, one in lessons.items()},
    }
    return {
        "format": 1,
        "note": "What is defined. This file is no evidence that anything has run.",
        "profiles": {inventory.name: profile},
    }
