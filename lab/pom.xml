<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.gpunode</groupId>
    <artifactId>gpunode</artifactId>
    <version>${revision}</version>
  </parent>
  <artifactId>gpunode-lab</artifactId>
  <description>Simulated hosts, local clusters, the demo and the end-to-end tests. In no image</description>

  <properties>
    <dist.jars>lab</dist.jars>
    <it.tags>!(cluster | kernel | arm64 | soak)</it.tags>
    <it.required>false</it.required>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-runtime</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.dataformat</groupId>
      <artifactId>jackson-dataformat-toml</artifactId>
    </dependency>
    <dependency>
      <groupId>org.bouncycastle</groupId>
      <artifactId>bcpkix-jdk18on</artifactId>
      <version>1.87</version>
    </dependency>
    <dependency>
      <groupId>org.apache.commons</groupId>
      <artifactId>commons-compress</artifactId>
      <version>1.28.0</version>
    </dependency>
    <dependency>
      <groupId>commons-io</groupId>
      <artifactId>commons-io</artifactId>
      <version>2.22.0</version>
    </dependency>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-operator</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-agent</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gpunode</groupId>
      <artifactId>gpunode-cli</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.awaitility</groupId>
      <artifactId>awaitility</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- Here, because this module is built after both programs and its tests start them. -->
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <executions>
          <execution>
            <id>archive-classes</id>
            <phase>package</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <exec executable="${maven.multiModuleProjectDirectory}/image/archive-classes.sh" failonerror="true">
                  <arg value="${java.home}/bin/java"/>
                  <arg value="${dist}/lib"/>
                </exec>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
          <runOrder>alphabetical</runOrder>
          <groups>${it.tags}</groups>
          <failIfNoTests>${it.required}</failIfNoTests>
          <systemPropertyVariables>
            <gpunode.dist>${dist}</gpunode.dist>
            <gpunode.source>${maven.multiModuleProjectDirectory}</gpunode.source>
          </systemPropertyVariables>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- -Dtier=cluster, kernel, arm64 or soak runs the integration tests with that tag. All but the last need the image: see tiers.sh. -->
    <profile>
      <id>tier</id>
      <activation>
        <property>
          <name>tier</name>
        </property>
      </activation>
      <properties>
        <it.tags>${tier}</it.tags>
        <it.required>true</it.required>
      </properties>
    </profile>
  </profiles>
</project>
