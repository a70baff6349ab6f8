import os
import pathlib
import tempfile
import unittest

from cloud_sandbox import cache
from cloud_sandbox import errors
from cloud_sandbox import namespace
from cloud_sandbox import state


class FolderTestCase(unittest.TestCase):
    def setUp(self):
        root = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = state.State(root)


class StateTest(FolderTestCase):
    def test_folder_with_other_files_is_never_claimed(self):
        self.folder.data.mkdir()
        with self.assertRaisesRegex(errors.SandboxError, 'holds other files'):
            self.folder.create()
        self.assertFalse(self.folder.exists())

    def test_one_command_at_a_time_holds_the_folder(self):
        self.folder.create()
        with (
            self.folder.locked(),
            self.assertRaisesRegex(errors.SandboxError, 'Another command'),
            self.folder.locked(),
        ):
            pass

    def test_cache_and_logs_outlive_the_cloud(self):
        self.folder.reset()
        self.folder.discard_cloud()
        self.assertEqual(
            {self.folder.cache, self.folder.logs},
            set(self.folder.root.iterdir()),
        )

    def test_reused_process_id_is_not_mistaken_for_init(self):
        self.folder.reset()
        for record in (f'{os.getpid()} another-boot:1', '', 'x y', '0'):
            self.folder.init_record.write_text(record)
            self.assertIsNone(namespace.init_pid(self.folder), record)

    def test_commands_get_no_credentials_or_proxy_from_outside(self):
        outer = {
            'HTTPS_PROXY': 'http://proxy.example',
            'OS_CLOUD': 'production',
            'OS_PASSWORD': 'secret',
            'TERM': 'xterm',
        }
        inner = namespace.user_environment(self.folder, outer)
        self.assertEqual(
            {'TERM': 'xterm'}, dict(inner.items() & outer.items())
        )
        self.assertEqual('admin', inner['OS_CLOUD'])


class CacheTest(FolderTestCase):
    def entry(self, *inputs):
        return cache.Entry(self.folder.root, 'thing', inputs)

    def test_entry_is_current_for_the_same_inputs_only(self):
        self.entry(b'a', b'b').fill(lambda target: None)
        self.assertTrue(self.entry(b'a', b'b').is_current())
        self.assertFalse(self.entry(b'ab').is_current())

    def test_interrupted_build_is_not_used(self):
        def interrupt(target):
            raise KeyboardInterrupt

        self.entry(b'a').fill(lambda target: None)
        self.assertRaises(KeyboardInterrupt, self.entry(b'a').fill, interrupt)
        self.assertFalse(self.entry(b'a').is_current())
