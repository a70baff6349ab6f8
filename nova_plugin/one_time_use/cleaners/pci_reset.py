"""The ``pci-reset`` cleaner: a reset of the function. It erases no storage."""

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason


class ResetCleaner(base.Cleaner):
    ERASES = False

    def clean(self, job: base.Job) -> None:
        # The kernel offers only a reset that disturbs no other function.
        control = job.function.path / 'reset'
        if not control.exists():
            raise base.Unfit(Reason.of(Code.NO_RESET))
        control.write_text('1')
        job.methods.append('pci-reset')
