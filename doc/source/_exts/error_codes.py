"""The ``error-codes`` directive: a table of the API's stable error codes."""

from typing import Any

from sphinx.util import docutils

from outfitter import errors


class ErrorCodes(docutils.SphinxDirective):
    def run(self) -> list[Any]:
        self.env.note_dependency(errors.__file__)
        rows = [
            ('Code', 'Status', 'Meaning'),
            *(
                (f'``{code}``', code.status, code.description)
                for code in sorted(errors.Code)
            ),
        ]
        lines = ['.. list-table::', '   :header-rows: 1', '']
        for code, status, meaning in rows:
            lines += [
                f'   * - {code}',
                f'     - {status}',
                f'     - {meaning}',
            ]
        return self.parse_text_to_nodes('\n'.join(lines))


def setup(app: Any) -> dict[str, bool]:
    app.add_directive('error-codes', ErrorCodes)
    return {'parallel_read_safe': True}
