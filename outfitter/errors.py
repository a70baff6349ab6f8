"""The stable codes of the API's 4xx answers, the same in every service."""

import enum
import http
import json
from typing import Any, Self

from outfitter import microversion

#: The key of an error's body that holds its code.
BODY_KEY = 'error_code'
#: The API version that added the codes.
SINCE = microversion.Version(1, 5)


class Code(enum.StrEnum):
    """Why a request was refused. A released value never changes.

    The API reference lists each member with its status and description.
    """

    status: int
    description: str

    def __new__(cls, value: str, status: int, description: str) -> Self:
        code = str.__new__(cls, value)
        code._value_ = value
        code.status = status
        code.description = description
        return code

    # Any route

    REQUEST_INVALID = (
        'outfitter.request.invalid',
        400,
        'The request does not match the schema of its route.',
    )
    BODY_MALFORMED = (
        'outfitter.body.malformed',
        400,
        'The body is not JSON in UTF-8, or is beyond the limits.',
    )
    VERSION_MALFORMED = (
        'outfitter.version.malformed',
        400,
        'The header does not hold an Outfitter API version.',
    )
    REQUEST_UNAUTHORIZED = (
        'outfitter.request.unauthorized',
        401,
        'Another service refused the token.',
    )
    REQUEST_FORBIDDEN = (
        'outfitter.request.forbidden',
        403,
        'Policy does not allow the request.',
    )
    RESOURCE_NOT_FOUND = (
        'outfitter.resource.not_found',
        404,
        'There is no such route or resource.',
    )
    METHOD_NOT_ALLOWED = (
        'outfitter.request.method_not_allowed',
        405,
        'The route does not have this method.',
    )
    REQUEST_NOT_ACCEPTABLE = (
        'outfitter.request.not_acceptable',
        406,
        "The service's own API version, or the Accept header, is not served.",
    )
    VERSION_UNSUPPORTED = (
        'outfitter.version.unsupported',
        406,
        'The service does not have this Outfitter API version.',
    )
    REQUEST_CONFLICT = (
        'outfitter.request.conflict',
        409,
        "The resource's state does not allow the request.",
    )
    BODY_TOO_LARGE = (
        'outfitter.body.too_large',
        413,
        'The body is larger than the service accepts.',
    )
    MEDIA_TYPE_UNSUPPORTED = (
        'outfitter.body.unsupported_media_type',
        415,
        'The Content-Type is not JSON.',
    )

    # Compute hosts

    HOST_NOT_FOUND = (
        'outfitter.host.not_found',
        404,
        'There is no such compute host.',
    )
    HOST_DOWN = (
        'outfitter.host.down',
        409,
        'The compute service is down. Nothing was changed.',
    )
    HOST_TIMEOUT = (
        'outfitter.host.timeout',
        409,
        'The compute service did not answer. It may have made the change.',
    )
    CELL_UNREACHABLE = (
        'outfitter.cell.unreachable',
        409,
        "The database or the message queue of the host's cell cannot be "
        'reached. Nothing was changed.',
    )
    HOST_UNSUPPORTED = (
        'outfitter.host.unsupported',
        409,
        'The host does not run Outfitter, or runs a release that is too old.',
    )

    # A server's devices

    TAG_DUPLICATE = (
        'outfitter.tag.duplicate',
        400,
        'Another NIC, or another disk, of the server has the tag.',
    )
    TAG_HELD = (
        'outfitter.tag.held',
        409,
        "The running guest's udev rules give the tag to another device.",
    )
    TAG_UNSTORABLE = (
        'outfitter.tag.unstorable',
        400,
        "The tag has a character that Nova's tables cannot store.",
    )
    SERVER_NOT_FOUND = (
        'outfitter.server.not_found',
        404,
        'There is no such server.',
    )
    SERVER_DEVICE_NOT_FOUND = (
        'outfitter.server_device.not_found',
        404,
        'The server has no such NIC or disk.',
    )
    SERVER_DEVICE_UNTAGGABLE = (
        'outfitter.server_device.untaggable',
        409,
        'The disk has no block device mapping to hold a tag.',
    )
    SERVER_BUSY = (
        'outfitter.server.busy',
        409,
        'The server is busy with another task. Try again when that has ended.',
    )
    SERVER_INVALID_STATE = (
        'outfitter.server.invalid_state',
        409,
        'The server is not active, paused, stopped or suspended.',
    )
    SERVER_LOCKED = (
        'outfitter.server.locked',
        409,
        'The server is locked.',
    )

    # One-time-use devices

    OTU_DEVICE_NOT_FOUND = (
        'outfitter.otu_device.not_found',
        404,
        'The host has no one-time-use device with this address or id.',
    )
    OTU_DEVICE_IN_USE = (
        'outfitter.otu_device.in_use',
        409,
        'A server has the device, or one of its virtual functions.',
    )
    OTU_DEVICE_ALLOCATED = (
        'outfitter.otu_device.allocated',
        409,
        'The device has an allocation in Placement, so it is not cleaned.',
    )
    OTU_DEVICE_CLEANING = (
        'outfitter.otu_device.cleaning',
        409,
        'A clean of the device is running.',
    )
    OTU_DEVICE_ABSENT = (
        'outfitter.otu_device.absent',
        409,
        'The host no longer has the device, so it cannot clean it.',
    )
    OTU_DEVICE_AVAILABLE = (
        'outfitter.otu_device.already_available',
        409,
        'The device is available, so there is nothing to release.',
    )
    OTU_HOST_NOT_READY = (
        'outfitter.otu_device.host_not_ready',
        409,
        'The host is starting, or cannot use its ledger, its hypervisor or '
        'Placement just now. Try again later.',
    )
    OTU_HISTORY_NO_TABLES = (
        'outfitter.otu_history.no_tables',
        409,
        'The tables of the audit trail are missing or out of date. Run '
        'outfitter-nova-dbsync.',
    )

    # Extra specs

    VALIDATION_MODE_INVALID = (
        'outfitter.validation.invalid_mode',
        400,
        'The validation parameter does not name exactly one mode.',
    )
    EXTRA_SPEC_UNSTORABLE = (
        'outfitter.extra_spec.unstorable',
        400,
        'Nova cannot store a key or a value, in any validation mode.',
    )
    EXTRA_SPEC_INVALID_VALUE = (
        'outfitter.extra_spec.invalid_value',
        400,
        'A value is not valid for its key. A key may be unknown as well.',
    )
    EXTRA_SPEC_UNKNOWN_KEY = (
        'outfitter.extra_spec.unknown_key',
        400,
        'A key has no definition, and nothing else is wrong.',
    )
    EXTRA_SPECS_TOO_MANY = (
        'outfitter.extra_spec.too_many',
        400,
        'A validated write has more than 256 extra specs.',
    )
    EXTRA_SPEC_NOT_FOUND = (
        'outfitter.extra_spec.not_found',
        404,
        'No definition has this name or covers this key.',
    )
    FLAVOR_NOT_FOUND = (
        'outfitter.flavor.not_found',
        404,
        'There is no such flavor.',
    )
    IMAGE_NOT_FOUND = (
        'outfitter.image.not_found',
        400,
        'There is no such image, or the caller cannot see it.',
    )
    SCHEDULER_UNSUPPORTED = (
        'outfitter.scheduler.unsupported',
        409,
        'The scheduler that took the request does not run Outfitter.',
    )
    SCHEDULER_UNAVAILABLE = (
        'outfitter.scheduler.unavailable',
        409,
        'No scheduler answered, or it could not read Placement.',
    )

    # Deploy templates

    TEMPLATE_NOT_FOUND = (
        'outfitter.template.not_found',
        404,
        'There is no such deploy template.',
    )
    TEMPLATE_NAME_TAKEN = (
        'outfitter.template.name_taken',
        409,
        'Another deploy template has this name.',
    )
    TEMPLATE_UUID_TAKEN = (
        'outfitter.template.uuid_taken',
        409,
        'Another deploy template has this UUID.',
    )
    TEMPLATE_IN_USE = (
        'outfitter.template.in_use',
        409,
        "A node's trait would no longer lead to the template.",
    )
    TEMPLATE_CONCURRENT_UPDATE = (
        'outfitter.template.concurrent_update',
        409,
        'Another request has just changed the same field. Send it again.',
    )
    TEMPLATE_TOO_LARGE = (
        'outfitter.template.too_large',
        400,
        'The steps, aliases or extra are too many or too large.',
    )
    STEP_IMPOSSIBLE = (
        'outfitter.step.impossible',
        400,
        'No node could run a step as it is written, or it is disallowed.',
    )
    SECRET_MASKED = (
        'outfitter.secret.masked',
        400,
        'A step has a mask where it needs the secret itself.',
    )
    SECRET_EXPOSED = (
        'outfitter.secret.exposed',
        400,
        'The patch would make a stored secret visible.',
    )
    NODE_NOT_FOUND = (
        'outfitter.node.not_found',
        404,
        'There is no such bare metal node.',
    )
    DEPLOY_NOT_FOUND = (
        'outfitter.deploy.not_found',
        404,
        'No deploy of the node has been recorded.',
    )
    DEPLOY_REFUSED = (
        'outfitter.deploy.refused',
        400,
        'The node or its plan failed validation. The deploy did not start.',
    )
    CONDUCTOR_NOT_FOUND = (
        'outfitter.conductor.not_found',
        404,
        'No conductor serves the node.',
    )
    CONDUCTOR_NO_HOOK = (
        'outfitter.conductor.no_hook',
        400,
        "The request needs Outfitter's hook, and the conductor lacks it.",
    )
    CONDUCTOR_PINNED = (
        'outfitter.conductor.pinned',
        400,
        'The request needs Outfitter, and Ironic is pinned for an upgrade.',
    )


_DEFAULTS = {
    code.status: code
    for code in (
        Code.REQUEST_INVALID,
        Code.REQUEST_UNAUTHORIZED,
        Code.REQUEST_FORBIDDEN,
        Code.RESOURCE_NOT_FOUND,
        Code.METHOD_NOT_ALLOWED,
        Code.REQUEST_NOT_ACCEPTABLE,
        Code.REQUEST_CONFLICT,
        Code.BODY_TOO_LARGE,
        Code.MEDIA_TYPE_UNSUPPORTED,
    )
}


def for_version(error: microversion.VersionError) -> Code:
    """Return the code for a request whose API version was refused."""
    if error.status == http.HTTPStatus.NOT_ACCEPTABLE:
        return Code.VERSION_UNSUPPORTED
    return Code.VERSION_MALFORMED


def add_code(response: Any, code: Code | None = None) -> None:
    """Add a code to a WebOb response, beside the service's fault, if a 4xx.

    :param code: None stands for the default code of the response's status.
    """
    if not 400 <= response.status_int < 500:
        return
    if response.content_type == 'application/json' and response.body:
        body = response.json
    else:
        # A web framework's own answer, such as one to an unknown method.
        body = {'message': response.status}
    body[BODY_KEY] = code or _DEFAULTS.get(
        response.status_int, Code.REQUEST_INVALID
    )
    response.content_type = 'application/json'
    response.body = json.dumps(body).encode()
