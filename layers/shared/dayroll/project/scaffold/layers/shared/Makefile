# `sam build` runs this from the top of the project. It makes the layer from the installed Dayroll.

build-Layer:
	@command -v dayroll >/dev/null || { echo "Activate the environment that has Dayroll." >&2; exit 1; }
	dayroll build-layer "$(ARTIFACTS_DIR)"
