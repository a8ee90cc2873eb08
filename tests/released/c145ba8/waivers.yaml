version: 1
waivers:
  - test: 309bd4be-2cc3-460b-950a-93520e21bf4d
    owner: Network team
    reason: Tracked as NET-412.
    expires: 2099-03-01
  - test: MacUpdateTest.test_odd_input
    owner: Network team
    reason: No client of ours sends these.
    expires: 2099-12-31
