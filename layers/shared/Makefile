# Run by `sam build`, whose own Python builder would ship no bytecode.

SITE = $(ARTIFACTS_DIR)/python

build-Layer: x86_64 aarch64
	cp -R dayroll "$(SITE)"
	cd "$(SITE)" && rm -rf bin dayroll/cli dayroll/console dayroll/local lxml/includes
	# Zipping changes file times, so bytecode that checked them would be thrown away.
	python3.13 -m compileall -q -f -j 0 -s "$(ARTIFACTS_DIR)" -p /opt \
		--invalidation-mode unchecked-hash "$(SITE)"

# Compiled modules have their processor in their names, so both kinds fit in one layer. It then
# runs on whichever a stack picks, and on the machine that built it.
x86_64 aarch64:
	python3.13 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		--only-binary=:all: --platform manylinux2014_$@ --platform manylinux_2_28_$@ \
		--requirement requirements.txt --target "$(ARTIFACTS_DIR)/$@"
	mkdir -p "$(SITE)"
	cp -R "$(ARTIFACTS_DIR)/$@/." "$(SITE)"
	rm -rf "$(ARTIFACTS_DIR)/$@"
