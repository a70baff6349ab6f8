"""Each way to name the applications, with PasteDeploy as the judge."""

import pathlib
from unittest import mock

import fixtures
from nova import test
from paste import deploy

from cloud_sandbox import config
from nova_plugin import paste_file
from nova_plugin.api import metadata
from nova_plugin.api import router

APPS = {
    'compute': ('osapi_compute', 'osapi_compute_app_v21', router.Router),
    'metadata': ('metadata', 'metaapp', metadata.MetadataRequestHandler),
}
USE = 'use = egg:outfitter#{app}'
# What replaces the line of upstream's factory, and whether that enables ours.
FORMS = {
    '{upstream}': False,
    USE: True,
    f'{{upstream}}\n{USE}': True,
    f'{USE}\n{{upstream}}': True,
    'use: egg:Outfitter#{app}': True,
    'paste.app_factory = {factory}': True,
    f'use = ours\n[application: ours]\n{USE}': True,
    'use = config:other.ini#ours': True,
    f'{{upstream}}\n[app:unused]\n{USE}': False,
}


class PasteTest(test.NoDBTestCase):
    def setUp(self):
        super().setUp()
        folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.path = folder / 'api-paste.ini'
        self.stock = config.Renderer(stock=True).nova_paste()

    def loads_ours(self, app):
        name, _, ours = APPS[app]
        with mock.patch.object(ours, '__init__', return_value=None) as init:
            deploy.loadapp(f'config:{self.path}', name=name)
        if init.called:
            init.assert_called_with()
        return init.called

    def test_status_check_agrees_with_what_is_loaded(self):
        for app, (_, section, ours) in APPS.items():
            title = f'[app:{section}]\n'
            upstream = self.stock.split(title)[1].partition('\n')[0]
            self.path.with_name('other.ini').write_text(
                f'[app:ours]\n{USE.format(app=app)}\n'
            )
            for form, is_ours in FORMS.items():
                lines = form.format(
                    app=app,
                    upstream=upstream,
                    factory=f'{ours.__module__}:{ours.__name__}.factory',
                )
                self.path.write_text(self.stock.replace(upstream, lines))
                self.assertEqual(is_ours, self.loads_ours(app), lines)
                self.assertEqual(
                    is_ours, paste_file.uses_outfitter(self.path, app), lines
                )

    def test_pipeline_may_name_the_application_itself(self):
        for app, (_, section, _) in APPS.items():
            self.path.write_text(
                self.stock.replace(f' {section}\n', f' egg:outfitter#{app}\n')
            )
            self.assertTrue(self.loads_ours(app))
            self.assertTrue(paste_file.uses_outfitter(self.path, app))

    def test_section_that_uses_itself_is_an_error(self):
        self.path.write_text('[app:metaapp]\nuse = metaapp\n')
        self.assertRaisesRegex(
            ValueError,
            'refers to itself',
            paste_file.uses_outfitter,
            *(self.path, 'metadata'),
        )
