"""Finding the extra specs and image properties that ask for something.

Nova makes many traits and resources from other fields, such as PCPU from
``hw:cpu_policy``. No table of those is kept here. Nova reads the request with
nothing but one field, and again without it, and the results are compared.
"""

from collections.abc import Callable, Collection, Mapping
import functools
from typing import Any

from nova import exception
from nova import objects
from nova.objects import base
from nova.scheduler import utils

# What asks for each of these, unless an extra spec does.
_SIZES = {
    'VCPU': "the flavor's vcpus",
    'MEMORY_MB': "the flavor's ram",
    'DISK_GB': "the flavor's disk",
}
# The API makes request groups from these, before the scheduler is asked.
_GROUP_KEYS = ('pci_passthrough:alias', 'accel:device_profile')
_IMAGE = "the image's "
_IMAGE_TRAIT = f'{_IMAGE}trait:'


class Sources:
    """The fields of one request.

    :param spec: The ``RequestSpec``, before any request filter has run.
    :param added_by: The request filter that added each trait.
    """

    def __init__(
        self,
        context: Any,
        spec: Any,
        added_by: Mapping[str, Callable[[Any, Any], bool]],
    ) -> None:
        self._context = context
        self._spec = spec.obj_clone()
        self._added_by = added_by
        properties = base.obj_to_primitive(spec.image.properties)
        traits = properties.pop('traits_required', None) or ()
        #: Each extra spec's value by its key, and each image property's.
        self.fields: dict[str, Any] = {
            **spec.flavor.extra_specs,
            **{_IMAGE + name: value for name, value in properties.items()},
            **{_IMAGE_TRAIT + trait: 'required' for trait in traits},
        }
        #: Returns the request with only some of its fields, given as a tuple.
        self.with_only = functools.cache(self._with_only)
        #: Returns what asks for a trait or a resource class.
        self.of = functools.cache(self._of)

    def _with_only(self, fields: Collection[str]) -> Any:
        spec = self._spec.obj_clone()
        spec.flavor.extra_specs = {
            key: value
            for key, value in spec.flavor.extra_specs.items()
            if key in fields
        }
        given = spec.image.properties
        spec.image.properties = objects.ImageMetaProps(
            traits_required=[
                field.removeprefix(_IMAGE_TRAIT)
                for field in fields
                if field.startswith(_IMAGE_TRAIT)
            ],
            **{
                name: getattr(given, name)
                for name in given.fields
                if _IMAGE + name in fields
            },
        )
        return spec

    def _of(self, name: str) -> tuple[str, ...]:
        whole, bare = self._asked(name, self.fields), self._asked(name, ())
        sources = [
            field
            for field in self.fields
            if self._asked(name, [field]) not in (None, bare)
            or self._asked(name, self.fields.keys() - {field})
            not in (None, whole)
        ]
        if any(
            name in (*group.resources, *group.required_traits)
            for group in self._spec.requested_resources
        ):
            sources += filter(self.fields.__contains__, _GROUP_KEYS)
        if sources:
            return tuple(sources)
        if name in self._added_by:
            return (f'the request filter {self._added_by[name].__name__}',)
        return (_SIZES[name],) if name in _SIZES else ()

    def _asked(
        self, name: str, fields: Collection[str]
    ) -> tuple[int, bool] | None:
        """Return the amount of a class, and whether a trait is in the query.

        It is None if Nova refuses a request with only these fields.
        """
        spec = self._with_only(fields)
        try:
            if name in self._added_by:
                self._added_by[name](self._context, spec)
            query = utils.ResourceRequest.from_request_spec(spec)
        except exception.NovaException:
            return None
        traits = {*spec.root_required, *spec.root_forbidden}
        for group in query._rg_by_id.values():
            traits |= group.required_traits | group.forbidden_traits
        return query.merged_resources().get(name, 0), name in traits
