from nova.objects import image_meta

from tests.unit.nova_plugin.extra_specs import base


class SphinxTest(base.SiteTestCase):
    def build(self, text):
        (self.folder / 'conf.py').write_text(
            "extensions = ['nova_plugin.extra_specs.sphinxext']"
        )
        (self.folder / 'index.rst').write_text(text)
        return self.attempt(
            'sphinx-build', '-qW', self.folder, self.folder / 'html'
        )

    def test_any_manual_can_describe_and_refer_to_everything(self):
        result = self.build(
            ':extra-spec:`hw:numa_cpus.0`, :extra-spec:`the tier <site:tier>` '
            'and :image-property:`hw_disk_bus`.\n\n'
            '.. extra-specs::\n\n.. image-properties::\n'
        )
        self.assertEqual(0, result.returncode, result.stderr)
        page = (self.folder / 'html/index.html').read_text()
        for target in (
            'extra-spec-hw-numa_cpus.-num',
            'extra-spec-site-tier',
            'image-property-hw_disk_bus',
        ):
            self.assertIn(f'id="{target}"', page)
            self.assertIn(f'reference internal" href="#{target}"', page)
        self.assertEqual(
            len(image_meta.ImageMetaProps.fields),
            page.count('class="std image-property"'),
        )
        self.assertRegex(
            page, r'(?s)id="image-property-hw_disk_bus".{,2000}>virtio<'
        )

    def test_typo_in_a_reference_or_a_prefix_is_reported(self):
        result = self.build(
            ':extra-spec:`hw:cpu_polcy`\n\n.. extra-specs:: hw: hww:\n'
        )
        self.assertIn('target not found: hw:cpu_polcy', result.stderr)
        self.assertIn("No extra-spec starts with 'hww:'", result.stderr)
