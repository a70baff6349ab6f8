"""Runs every chapter, inside the sandbox, and fails if one does."""

import sys

from cloud_sandbox import errors
from cloud_sandbox.tour import deploy_templates
from cloud_sandbox.tour import device_tags
from cloud_sandbox.tour import extra_specs
from cloud_sandbox.tour import metadata
from cloud_sandbox.tour import one_time_use
from cloud_sandbox.tour import runner

CHAPTERS = {
    'Distributed metadata': metadata.chapter,
    'Device tags': device_tags.chapter,
    'Extra spec validation': extra_specs.chapter,
    'One-time-use devices': one_time_use.chapter,
    'Deploy templates': deploy_templates.chapter,
}


def main() -> int:
    failed, skipped = [], []
    for number, (title, chapter) in enumerate(CHAPTERS.items(), 1):
        heading = f'{number}. {title}'
        print(f'\n\n{heading}\n{"=" * len(heading)}', flush=True)
        with runner.Tour() as tour:
            try:
                chapter(tour)
            except runner.Unavailable as exc:
                tour.say(f'Skipped. {exc}')
                skipped.append(title)
            except errors.SandboxError as exc:
                print(f'  [FAILED] {exc}', flush=True)
                failed.append(title)
    if failed:
        print(f'\nThe tour failed in: {", ".join(failed)}.')
        return 1
    if skipped:
        print(
            f'\n{len(CHAPTERS) - len(skipped)} of {len(CHAPTERS)} chapters '
            f'passed. Skipped: {", ".join(skipped)}.'
        )
    else:
        print(f'\nAll {len(CHAPTERS)} chapters passed.')
    return 0


if __name__ == '__main__':
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
