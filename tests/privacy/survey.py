"""Lists what another installation leaks in a shorter story: `python -m tests.privacy.survey PATH/TO/trigpoint`."""

import sys
import tempfile
from pathlib import Path

from tests.privacy import story
from tests.privacy.markers import KINDS, allowed_places
from tests.privacy.scene import leaks, open_scene


def survey(program):
    with tempfile.TemporaryDirectory() as folder, open_scene(Path(folder), program) as scene:
        story.measure_the_assistant(scene)
        story.give_bad_input(scene)
        story.hand_on(scene, story.FAILED, "assistant")
        found = leaks(scene.sightings(), allowed_places())
    for marker, places in found.items():
        print(f"{marker}: {', '.join(places)}")
    print(f"{len(found)} of {sum(map(len, KINDS.values()))} markers leak.")


if __name__ == "__main__":
    survey(Path(sys.argv[1]).absolute())
