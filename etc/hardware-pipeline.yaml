# A GitLab pipeline for a hardware lab, to copy to .gitlab-ci.yml beside your inventory.
#
# The runner (shell executor, tagged rack-1) reaches the BMCs and the cloud, has
# mac-update-tempest[hil] installed, and has a clouds.yaml. Keep each password that the inventory
# refers to in a masked, protected variable.

stages: [check, swap]

variables:
  INVENTORY: inventory.yaml
  NODE: r1-u14
  # There and back, so that the inventory in git is still true for the next run.
  SCENARIO: round-trip
  OS_CLOUD: lab
  # Journals must outlive the job's folder, or nothing could recover a cancelled run.
  MAC_UPDATE_STATE_DIR: /var/lib/mac-update

default:
  tags: [rack-1]

# Touches nothing, so it can run on every change.
inventory:
  stage: check
  script:
    - mac-update inventory check "$INVENTORY"

swap:
  stage: swap
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  resource_group: rack-1
  interruptible: false
  timeout: 3h
  script:
    - mac-update doctor "$INVENTORY" "$NODE" --scenario "$SCENARIO"
    - mac-update plan "$INVENTORY" "$NODE" --scenario "$SCENARIO"
    - mac-update swap "$INVENTORY" "$NODE" --scenario "$SCENARIO" --out bundle
    - mac-update verify bundle
  after_script:
    # Names any run that was cut short. Whether to resume or recover it is for a person to say.
    - mac-update status "$INVENTORY"
  artifacts:
    when: always
    # A swap that does not come back leaves the new MAC in the inventory, for you to commit.
    paths: [bundle, $INVENTORY]
    reports:
      junit: bundle/junit.xml
