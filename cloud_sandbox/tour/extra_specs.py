"""A misspelt extra spec is refused, and a flavor that cannot boot is told."""

from cloud_sandbox.tour import runner

_SET = 'openstack flavor set tour-flavor --property hww:cpu_policy=dedicated'
_SHOW = 'openstack flavor show tour-flavor -f value -c properties'
_REPLACE = 'openstack flavor set tour-flavor --no-property --property'
_EXPLAIN = 'openstack flavor explain tour-flavor'


def chapter(tour: runner.Tour) -> None:
    tour.add_cleanup('openstack flavor delete tour-flavor')
    tour.run_quietly('openstack flavor create tour-flavor')

    tour.say(
        'Without Outfitter, Nova stores a misspelt namespace and ignores it '
        'at every boot. Here --validation becomes ?validation=strict.'
    )
    refusal = tour.run_refused(f'{_SET} --validation strict')
    tour.check("'hw:cpu_policy'" in refusal, 'the refusal names the fix')
    tour.check('hww' not in tour.run_quietly(_SHOW), 'nothing is stored')

    tour.say(
        'This cloud checks values even for a client that asks for nothing.'
    )
    refusal = tour.run_refused(
        'openstack flavor set tour-flavor --property hw:mem_page_size=1G'
    )
    tour.check("'1GB'" in refusal, 'the refusal names the right unit')

    tour.say('An operator can turn the check off for one request.')
    tour.run(f'{_SET} --validation off')
    tour.check('hww:cpu_policy' in tour.run(_SHOW), 'the spec is stored')

    tour.say('An audit finds it later, in the cloud or in a file.')
    audit = tour.run_refused('openstack flavor validate tour-flavor')
    tour.check('hww:cpu_policy' in audit, 'the audit fails, and says why')

    tour.say(
        'A valid flavor can still end in "No valid host". The scheduler is '
        'asked why, and nothing is booted.'
    )
    tour.run(f'{_REPLACE} resources:CUSTOM_NVMEE=1')
    reasons = tour.run_refused(f'{_EXPLAIN} -c verdict -c reasons')
    tour.check('Did you mean CUSTOM_NVME?' in reasons, 'the typo is named')
    tour.run(f'{_REPLACE} hw_rng:allowed=true')
    hosts = tour.run(f'{_EXPLAIN} -c verdict -c hosts')
    tour.check(
        'It can boot now.' in hosts, 'a host can take the mended flavor'
    )
    tour.run('openstack flavor capacity tour-flavor')
