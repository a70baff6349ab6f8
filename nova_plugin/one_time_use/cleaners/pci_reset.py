"""The ``pci-reset`` cleaner: a reset of the function. It erases no storage."""

from nova_plugin.one_time_use.cleaners import base


class ResetCleaner(base.Cleaner):
    def clean(self, job: base.Job) -> None:
        # The kernel offers only a reset that disturbs no other function.
        control = job.function.path / 'reset'
        if not control.exists():
            raise base.Unfit('The kernel has no way to reset it.')
        control.write_text('1')
        job.methods.append('pci-reset')
