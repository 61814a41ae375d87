name: Warpglass
description: Run, check or profile a GPU program on a runner that has no GPU.

inputs:
  program:
    description: A .cu file, an executable or any command, with its arguments, quoted as for a shell.
    required: true
  command:
    description: run, check or profile.
    default: check
  options:
    description: Options of that command, such as "--gpu a100 --timeout 600".
    default: ""
  wheel:
    description: A wheel from `make wheel`. Without one, the action builds it once and caches it.
    default: ""
  upload-sarif:
    description: Whether to upload the findings of `check`. It needs the security-events permission.
    default: "true"

runs:
  using: composite
  steps:
    - name: Name the cache
      id: cache-key
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        digest=$(find "${WHEEL:-$GITHUB_ACTION_PATH}" -name .git -prune -o -type f -print0 |
          sort -z | xargs -0 cat | sha256sum | cut -c1-24)
        echo "key=warpglass-$digest-$(python3 -V | tr -d ' ')" >>"$GITHUB_OUTPUT"

    - id: restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/warpglass
        key: ${{ steps.cache-key.outputs.key }}

    - name: Install
      if: steps.restore.outputs.cache-hit != 'true'
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        if [[ -z $WHEEL ]]; then
          make -C "$GITHUB_ACTION_PATH" wheel
          WHEEL=$(echo "$GITHUB_ACTION_PATH"/build/packages/*.whl)
        fi
        python3 -m venv "$RUNNER_TEMP/warpglass"
        "$RUNNER_TEMP/warpglass/bin/pip" install --quiet "${WHEEL}[cuda]"

    # Saved now, since a job that finds a bug fails, and would save nothing at its end.
    - if: steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/warpglass
        key: ${{ steps.cache-key.outputs.key }}

    - name: Run
      id: run
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        OPTIONS: ${{ inputs.options }}
        PROGRAM: ${{ inputs.program }}
      run: |
        # xargs splits at spaces and honours quotes, but runs nothing that the text names.
        mapfile -d '' options < <(xargs -r printf '%s\0' <<<"$OPTIONS")
        mapfile -d '' program < <(xargs -r printf '%s\0' <<<"$PROGRAM")
        sarif=$RUNNER_TEMP/warpglass.sarif
        rm -f "$sarif"
        [[ $COMMAND != check ]] || options+=(--sarif "$sarif")
        status=0
        "$RUNNER_TEMP/warpglass/bin/warpglass" "$COMMAND" "${options[@]}" -- "${program[@]}" || status=$?
        [[ ! -f $sarif ]] || echo "sarif=$sarif" >>"$GITHUB_OUTPUT"
        exit "$status"

    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.run.outputs.sarif }}
      uses: github/codeql-action/upload-sarif@v3
      with:
        sarif_file: ${{ steps.run.outputs.sarif }}
        category: warpglass ${{ inputs.program }}
