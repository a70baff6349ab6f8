"""A Cinder backend of sparse files on loop devices."""

import os
import pathlib
import shutil
from typing import Any

from cinder.image import image_utils
from cinder.volume import driver
from oslo_utils import units

from cloud_sandbox import loop
from cloud_sandbox import state


def _file(volume: Any) -> pathlib.Path:
    return state.INSIDE.volumes / str(volume.id)


class LoopDriver(driver.VolumeDriver):
    """Creates, attaches and deletes volumes, and fills them from images."""

    VERSION = '1.0.0'

    def check_for_setup_error(self) -> None:
        """The volumes' folder is made with the sandbox."""

    def create_volume(self, volume: Any) -> None:
        _file(volume).touch()
        os.truncate(_file(volume), volume.size * units.Gi)

    def delete_volume(self, volume: Any) -> None:
        if _file(volume).exists():
            loop.detach(_file(volume))
            _file(volume).unlink()

    def copy_image_to_volume(
        self,
        context: Any,
        volume: Any,
        image_service: Any,
        image_id: str,
        disable_sparse: bool = False,
    ) -> None:
        image_utils.fetch_to_raw(
            context, image_service, image_id, str(_file(volume)), '1M'
        )
        os.truncate(_file(volume), volume.size * units.Gi)

    def initialize_connection(
        self, volume: Any, connector: Any
    ) -> dict[str, Any]:
        return {
            'driver_volume_type': 'local',
            'data': {'device_path': loop.attach(_file(volume))},
        }

    def terminate_connection(
        self, volume: Any, connector: Any, **kwargs: Any
    ) -> None:
        """Keep the device: a moving server has two attachments to it."""

    def create_export(self, context: Any, volume: Any, connector: Any) -> None:
        """A local device needs no export."""

    def ensure_export(self, context: Any, volume: Any) -> None:
        """A local device needs no export."""

    def remove_export(self, context: Any, volume: Any) -> None:
        """A local device needs no export."""

    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        usage = shutil.disk_usage(state.INSIDE.volumes)
        return {
            'volume_backend_name': 'loop',
            'vendor_name': 'Outfitter',
            'driver_version': self.VERSION,
            'storage_protocol': 'local',
            'total_capacity_gb': usage.total // units.Gi,
            'free_capacity_gb': usage.free // units.Gi,
            'reserved_percentage': 0,
        }
