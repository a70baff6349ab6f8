- id: outfitter-flavor-lint
  name: Check OpenStack flavors
  description: Check the flavors in YAML and JSON files, with no cloud.
  entry: outfitter-flavor-lint --skip-other-files
  language: python
  # Override this to have the definitions of your own release of Nova.
  additional_dependencies: ['nova>=31,<35']
  files: '(?i)flavor.*\.(ya?ml|json)$'
  # Importing Nova takes longer than checking many files.
  require_serial: true
