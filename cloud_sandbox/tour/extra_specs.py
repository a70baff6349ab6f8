"""A misspelt extra spec is refused in strict mode, and stored with "off"."""

from cloud_sandbox.tour import stage

_SET = 'openstack flavor set tour-flavor --property hww:cpu_policy=dedicated'
_SHOW = 'openstack flavor show tour-flavor -f value -c properties'


def chapter(tour: stage.Stage) -> None:
    tour.afterwards('openstack flavor delete tour-flavor')
    tour.quietly('openstack flavor create tour-flavor')

    tour.say(
        'Stock Nova stores a misspelt namespace, and ignores it at every '
        'boot. Here --validation becomes ?validation=strict.'
    )
    refusal = tour.refused(f'{_SET} --validation strict')
    tour.check("'hw:cpu_policy'" in refusal, 'the refusal names the fix')
    tour.check('hww' not in tour.quietly(_SHOW), 'nothing is stored')

    tour.say('An operator who means it can turn the check off.')
    tour.run(f'{_SET} --validation off')
    tour.check('hww:cpu_policy' in tour.run(_SHOW), 'the spec is stored')
