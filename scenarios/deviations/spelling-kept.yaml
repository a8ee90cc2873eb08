requirement: valid-unique
effect: A MAC written with dashes, dots or no separator is stored as sent. It then gets no lease and
  escapes the duplicate check.
way_round: Send lower-case octets joined by colons.
releases: ['2025.1', '2025.2', '2026.1']
